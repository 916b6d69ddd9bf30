"""The verdict's advice: each command runs, and gains about what was said."""

import re

import pytest
from builders import Net
from program_cases import bulging

import tflm_sparse
from tflm_sparse.cli import main
from tflm_sparse.model import write


def figures(result):
    return {
        "flash": result.image.converted.total,
        "RAM": result.target_arena.converted,
        "time": result.speed.converted,
    }


def assert_gains(advice, before, after):
    claims = re.findall(r"(\d+)% (less|more) (\w+)", advice.gain)
    assert claims
    for share, way, name in claims:
        said = 1 + int(share) / 100 * (1 if way == "more" else -1)
        assert figures(after)[name] / figures(before)[name] == pytest.approx(said, abs=0.08)


def wide(zeros):
    net = Net((1, 12, 12, 32)).conv(128, kernel=3, zeros=zeros).conv(128, zeros=zeros)
    return write(net.model())


def test_pruning_gains_what_was_advised():
    before = tflm_sparse.convert(wide(0), verify=False)
    (advice,) = (each for each in before.advice if not each.is_exact)
    assert advice.command[:4] == ("prune", "MODEL", "--sparsity", "0.7")
    assert_gains(advice, before, tflm_sparse.convert(wide(0.7), verify=False))


def test_a_pruned_model_is_pointed_to_four_bits():
    advice = tflm_sparse.convert(wide(0.6), verify=False).advice
    assert [each.command[4:6] for each in advice if not each.is_exact] == [("--bits", "4")]


def test_another_goal_gains_what_was_advised(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(write(bulging()))
    before = tflm_sparse.convert(path, target="cortex-m7", verify=False)
    advice = next(each for each in before.advice if "ram" in each.command)
    assert advice.command == ("convert", path, "--target", "cortex-m7", "--optimize", "ram")
    after = tflm_sparse.convert(path, target="cortex-m7", optimize="ram", verify=False)
    assert_gains(advice, before, after)
    assert not any(each.command[0] == "convert" for each in after.advice)


def test_the_standalone_image_is_advised_only_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "m.tflite").write_bytes(wide(0.6))
    converted = tflm_sparse.convert(path, verify=False)
    advice = converted.advice[0]
    assert advice.command == ("export", converted.output, "-o", "firmware", "--standalone")
    assert main(list(map(str, advice.command))) == 0
    (checked,) = tflm_sparse.check(converted.output, standalone=True).models
    assert f"{checked.image.used:,} B" in advice.gain
    assert tflm_sparse.inspect(path).advice[0] == advice.about(path)
    stock = tflm_sparse.convert(path, runtime="stock", verify=False)
    assert not any(each.command[0] == "export" for each in stock.advice)


@pytest.mark.parametrize("command", ["convert", "inspect"])
def test_a_deep_model_gets_a_short_report_unless_verbose(tmp_path, capsys, monkeypatch, command):
    net = Net((1, 4, 4, 8))
    for number in range(30):
        net.conv(64 if number == 17 else 8, zeros=0)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.tflite").write_bytes(write(net.model()))
    assert main([command, "m.tflite"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("image") and len(lines) <= 20
    assert {"17", "18"} <= {line.split()[0] for line in lines if " conv " in line}
    assert main([command, "m.tflite", "--verbose"]) == 0
    assert capsys.readouterr().out.count(" conv ") == 30
