"""The map's pages, for people."""

from twinrun.codemap.atlas import Atlas
from twinrun.codemap.audit import Audit
from twinrun.codemap.gaps import Gap
from twinrun.codemap.pages.claims import entity_pages
from twinrun.codemap.pages.inventory import fact_pages, package_pages
from twinrun.codemap.pages.overview import front_page, gaps_page


def render_pages(atlas: Atlas, gaps: list[Gap], audit: Audit) -> dict[str, bytes]:
    listings = fact_pages(atlas.files)
    pages = [
        front_page(atlas, listings, audit),
        gaps_page(atlas, gaps),
        *listings,
        *package_pages(atlas),
        *entity_pages(atlas.claims),
    ]
    return {page.name: page.render() for page in pages}
