import figures
import pytest


@pytest.mark.parametrize("page", figures.PAGES, ids=lambda page: page.name)
def test_a_pages_tables_are_those_of_its_csv_files(page):
    assert page.read_text("utf-8") == figures.filled(page), "run python tools/figures.py"


def test_an_entry_has_a_label_a_model_and_arguments():
    assert figures.Entry.of("In fp32: a.pt quantize=32") == ("In fp32", "a.pt", {"quantize": 32})
    assert figures.Entry.of("a.pt").label == "`a.pt`"
