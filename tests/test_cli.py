import pytest
from support import write_voc

from ultralytics_aero.cli import VERBS, main


def test_convert_takes_names_that_look_like_numbers(tmp_path):
    write_voc(tmp_path / "007")
    assert main(["convert", "source=007", "out=1e3"]) == 0
    assert (tmp_path / "1e3/data.yaml").is_file()


@pytest.mark.parametrize("verb", VERBS)
def test_help(verb, capsys):
    assert main(["--help"]) == main([verb, "--help"]) == 0
    output = capsys.readouterr().out
    assert output.count(f"aero {verb} ") >= 2
    assert "Args:" in output


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "unknown command 'trian'"),
        ("convert source=x", "missing out="),
        ("convert src=x", "unknown argument 'src'"),
        ("convert source", "source needs a value"),
        ("convert source=nowhere out=x", "nowhere: no such folder"),
        ("convert source=. out=../elsewhere", "found no images"),
        ("demo epochs=many", "epochs=many: not a value"),
    ],
)
def test_a_mistake_is_one_line(words, message, capsys):
    assert main(words.split()) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
