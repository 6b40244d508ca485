import pytest

import universal_bt as ub
from tests.reports.pages import Page


@pytest.fixture
def report(tmp_path):
    """report(results, **options) writes a report, and reads it back."""
    return lambda results, **options: Page(ub.write_report(results, tmp_path / "report.html", **options))
