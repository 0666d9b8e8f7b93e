"""The map's pages, for people."""

from twinrun.codemap.audit import Audit
from twinrun.codemap.gaps import MapGap
from twinrun.codemap.pages.claims import entity_pages
from twinrun.codemap.pages.inventory import fact_pages, package_pages
from twinrun.codemap.pages.overview import front_page, gaps_page
from twinrun.codemap.state import MapState


def render_pages(state: MapState, gaps: list[MapGap], audit: Audit) -> dict[str, bytes]:
    listings = fact_pages(state.files)
    pages = [
        front_page(state, listings, audit),
        gaps_page(state, gaps),
        *listings,
        *package_pages(state),
        *entity_pages(state.claims),
    ]
    return {page.name: page.render() for page in pages}
