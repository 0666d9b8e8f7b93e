"""Advice, costs and comparisons, for the terminal. The caller may strip the styles."""

from collections.abc import Iterator, Sequence

from click import style

from twinrun.advise import ledger, wording
from twinrun.advise.archive import AnswerPair, ArmAnswer, Cost, Grade
from twinrun.advise.result import Advice, Claim, Completion, RubricResult, State, Verdict
from twinrun.advise.rubrics import RUBRICS
from twinrun.render import summary
from twinrun.render.terminal import finding_line
from twinrun.render.text import columns, counted, dotted, one_line, plain

_COLOURS = {
    Verdict.APPROVE: "green",
    Verdict.REQUEST_CHANGES: "yellow",
    Verdict.BLOCK: "red",
    Verdict.ERROR: "magenta",
}
_INDENT = " " * 5


def advice(result: Advice) -> str:
    commits = result.commits
    about = [
        f"#{result.pull_request}" if result.pull_request else None,
        f"{commits.merge_base[:7]} → {commits.head[:7]}",
        f"context {commits.context[:7]}",
        *dict.fromkeys((result.provider, result.model)),
    ]
    top = [dotted(about)]
    for label, why in result.labels.items():
        top.append(f"{style(label.upper(), fg='yellow', bold=True)}  {one_line(why)}")
    records = [f"record {one_line(wording.published(found))}" for found in result.records]
    prompts = [f"===== {name} =====\n{plain(text)}" for name, text in result.prompts.items()]
    body = (_measured(result), _body(result), _skipped(result))
    sections = (prompts, top, *map(list, body), records, list(_footer(result)))
    return "\n\n".join("\n".join(section) for section in sections if section)


def costs(rows: Sequence[Cost]) -> str:
    if not rows:
        return "Nothing has been spent."

    def cells(row: Cost) -> list[str]:
        reserved = f" (${row.estimated_usd:.2f} reserved)" if row.estimated_usd else ""
        model, cost = f"{row.provider} {row.model}", f"${row.usd:.2f}{reserved}"
        return [row.day, row.repository, row.arm, model, str(row.calls), cost]

    heading = ["day (UTC)", "repository", "arm", "model", "calls", "cost"]
    total = f"${sum(row.usd for row in rows):.2f} in all. {ledger.CAVEAT}"
    return f"{_table(heading, list(map(cells, rows)))}\n\n{total}"


def comparison(first: str, second: str, pairs: Sequence[AnswerPair]) -> str:
    def cell(side: ArmAnswer) -> str:
        return f"{side.verdict}, {counted(side.findings, 'finding')}, {side.disproved} disproved"

    def agrees(pair: AnswerPair) -> bool:
        return pair.first.verdict is pair.second.verdict is not Verdict.ERROR

    table = [
        [
            *(pair.head[:7], pair.rubric, cell(pair.first), cell(pair.second)),
            ("" if agrees(pair) else "≠") + ("" if pair.same_context else " another context"),
        ]
        for pair in pairs
    ]
    total = (
        f"They agree on {sum(map(agrees, pairs))} of {len(pairs)}. "
        f"{first} cost ${sum(pair.first.cost_usd for pair in pairs):.2f}, "
        f"and {second} ${sum(pair.second.cost_usd for pair in pairs):.2f}."
    )
    verdicts = _table(["head", "rubric", first, second, ""], table)
    return "\n\n".join((verdicts, _precision(first, second, pairs), total))


def grades(given: Sequence[Grade]) -> str:
    return "\n".join(
        f"{each.id} is {'right' if each.right else 'wrong'}: {one_line(each.message)[:200]}"
        for each in given
    )


def _precision(first: str, second: str, pairs: Sequence[AnswerPair]) -> str:
    def cell(answers: list[ArmAnswer]) -> str:
        right, graded = sum(a.right for a in answers), sum(a.right + a.wrong for a in answers)
        return f"{right / graded:.0%} ({right} of {graded})" if graded else "–"

    groups = {rubric: [p for p in pairs if p.rubric == rubric] for rubric in RUBRICS}
    rows = [
        [name, cell([pair.first for pair in group]), cell([pair.second for pair in group])]
        for name, group in (groups | {"all": list(pairs)}).items()
    ]
    if not (rows := [row for row in rows if row[1:] != ["–", "–"]]):
        return "No finding is labelled. Use `--label ID right` or `wrong` to see precision."
    return _table(["precision", first, second], rows)


def _measured(result: Advice) -> Iterator[str]:
    if result.measured:
        yield style("Measured", bold=True)
    for finding in result.measured:
        yield f"  {finding_line(finding)}"
        for part in summary.evidence(finding):
            yield from (_INDENT + line[:200] for line in plain(part).splitlines()[-4:])
        if why := summary.explanation(finding):
            yield _INDENT + one_line(why)
        if ruling := result.rulings.get(finding.id):
            yield _INDENT + one_line(wording.ruling(ruling))


def _skipped(result: Advice) -> Iterator[str]:
    skipped = [each for each in result.rubrics if each.state is State.SKIPPED]
    for reason in dict.fromkeys(each.reason for each in skipped):
        names = ", ".join(each.rubric for each in skipped if each.reason == reason)
        yield style(f"Passed over {names}: {reason}.", dim=True)


def _body(result: Advice) -> Iterator[str]:
    if not result.rubrics:
        yield wording.UNCHANGED
    elif result.completion is Completion.DRY_RUN:
        planned = sum(each.state is State.PLANNED for each in result.rubrics)
        yield f"Dry run: verified the sources for {counted(planned, 'rubric')}; asked no model."
        if result.estimate:
            yield wording.estimate(result.estimate)
    else:
        shown = set()
        for each in result.rubrics:
            if each.judgement:
                # One failure of the provider can stand behind every error.
                is_new = each.judgement.summary not in shown
                shown.add(each.judgement.summary)
                yield from _rubric(each, is_new)


def _rubric(result: RubricResult, with_summary: bool) -> Iterator[str]:
    judgement = result.judgement
    assert judgement
    verdict = style(judgement.verdict, fg=_COLOURS[judgement.verdict], bold=True)
    yield f"{result.rubric:<14} {verdict}  {wording.remark(result)}".rstrip()
    if judgement.summary and with_summary and judgement.verdict is not Verdict.APPROVE:
        yield f"  {one_line(judgement.summary)}"
    for claim in judgement.findings:
        yield from () if claim.repeats else _finding(claim)


def _finding(claim: Claim) -> Iterator[str]:
    place = f"{style(one_line(claim.place), bold=True)}  " if claim.path else ""
    yield f"  {claim.severity} {place}{one_line(claim.message)}  {style(claim.id, dim=True)}"
    if claim.fix:
        yield f"{_INDENT}fix: {one_line(claim.fix)}"
    proof = [", ".join(wording.proof_words(claim)), *(claim.detail or "").splitlines()[:4]]
    yield from (_INDENT + style(one_line(line)[:200], dim=True) for line in proof if line)


def _footer(result: Advice) -> Iterator[str]:
    if result.spending.budget_usd and result.completion is not Completion.DRY_RUN:
        yield f"Spent {wording.spending(result.spending)}. {ledger.CAVEAT}"
    if result.published:
        yield f"Posted the record: {one_line(result.published)}"
    if result.workspace:
        yield f"Kept the workspace: {one_line(result.workspace)}"
    yield f"Wrote {one_line(result.output)}"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join(columns([heading, *rows]))
