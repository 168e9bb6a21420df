"""Reports: one HTML file each, which works offline and shows only what the results hold."""

from dprep.report.pages import is_page, profile_page, run_fragment, run_page, steps_fragment

__all__ = ["is_page", "profile_page", "run_fragment", "run_page", "steps_fragment"]
