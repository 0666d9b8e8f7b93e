"""A page for each entity, with its evidence and its relations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from twinrun.codemap.claims import Claims, ClaimVersion
from twinrun.codemap.pages.markup import Page, bullets, code, flowchart, table, text
from twinrun.codemap.schema import Claim, Entity, Relation
from twinrun.codemap.storage import archive_name


def plural(kind: str) -> str:
    return "data-entities" if kind == "data-entity" else f"{kind}s"


def entity_link(page: Page, claims: Claims, name: str) -> str:
    entity = claims.history.claim(name)
    assert isinstance(entity, Entity)
    return page.link(text(entity.title), _page_name(entity))


def entity_pages(claims: Claims) -> Iterator[Page]:
    """Yield a page for each entity.

    A superseded one keeps its page, for the sake of its links and notes.
    """
    relations = defaultdict(list)
    for relation in claims.relations:
        relations[relation.source].append(relation)
        relations[relation.target].append(relation)
    for name, (first, *others) in claims.history.statements.items():
        if isinstance(first.claim, Entity):
            page = Page(_page_name(first.claim), first.claim.title)
            _describe(page, claims, first)
            if claims.standing(name).status != "superseded":
                page.section("Contradicted by", bullets(_other(page, claims, s) for s in others))
                _relate(page, claims, relations[name])
            yield page


def _page_name(entity: Entity) -> str:
    return f"{plural(entity.kind)}/{entity.id}.md"


def _describe(page: Page, claims: Claims, statement: ClaimVersion) -> None:
    claim, review = statement.claim, statement.review
    standing = claims.standing(claim.id)
    page.add(f"**{claims.confidence(claim)}** · {claim.kind} · {code(claim.id)}")
    if standing.status == "superseded":
        page.add(f"This claim was {text(standing.reason)}.", _archived(page, statement))
        return
    if standing.is_troubled:
        page.add(f"> **Do not rely on this. It is {standing.status}:** {text(standing.reason)}.")
    page.add(text(claim.summary), _cited(page, claims, claim.evidence, "Evidence: "))
    page.section("Details", bullets(_details(page, claims, claim)))
    page.section(
        "Origin",
        f"Marked {review.status} by {text(review.reviewer)}: {text(review.method)}",
        f"It supersedes {', '.join(map(code, claim.supersedes))}." if claim.supersedes else "",
        _archived(page, statement),
        bullets(_reaffirmed(page, statement)),
    )


def _reaffirmed(page: Page, statement: ClaimVersion) -> Iterator[str]:
    while statement.earlier:
        statement = statement.earlier
        who = text(statement.review.reviewer)
        yield f"It supersedes the same words from {who}. {_archived(page, statement)}"


def _details(page: Page, claims: Claims, claim: Claim) -> Iterator[str]:
    for detail in claim.details:
        confidence = "UNKNOWN" if claims.standing(claim.id).is_troubled else detail.confidence
        cited = _cited(page, claims, detail.evidence, " ")
        yield f"{text(detail.text)} **{confidence}**{cited}"


def _other(page: Page, claims: Claims, statement: ClaimVersion) -> str:
    cited = _cited(page, claims, statement.claim.evidence)
    return f"{text(statement.claim.summary)} {cited} {_archived(page, statement)}"


def _relate(page: Page, claims: Claims, relations: list[Relation]) -> None:
    if not relations:
        return
    ends = dict.fromkeys(end for each in relations for end in (each.source, each.target))
    titles = {end: getattr(claims.history.claim(end), "title", end) for end in ends}
    rows = (
        (
            f"{entity_link(page, claims, each.source)} {each.kind} "
            + entity_link(page, claims, each.target),
            " **Or:** ".join(text(s.claim.summary) for s in claims.history.statements[each.id]),
            claims.confidence(each),
            _cited(page, claims, each.evidence),
        )
        for each in relations
    )
    details = (f"{code(r.id)}: {each}" for r in relations for each in _details(page, claims, r))
    page.section(
        "Relations",
        flowchart(titles, ((each.source, each.kind, each.target) for each in relations)),
        table(("relation", "claim", "confidence", "evidence"), rows),
        bullets(details),
    )


def _cited(page: Page, claims: Claims, evidence: Iterable[str], lead: str = "") -> str:
    shown = []
    for citation in (claims.history.citations[name] for name in evidence):
        path = claims.path_of(citation)
        if reason := claims.staleness(citation):
            # The lines may hold anything now, so they get no link.
            where = code(f"{citation.path}:{citation.start}-{citation.end}")
            shown.append(f"{where} ({text(reason)})")
        else:
            link = page.source(path, citation.start, citation.end)
            if path != citation.path:
                link += f" (moved unchanged from {code(citation.path)})"
            shown.append(link)
    return lead + ", ".join(shown) if shown else ""


def _archived(page: Page, statement: ClaimVersion) -> str:
    return page.link("The archived response", archive_name(statement.response))
