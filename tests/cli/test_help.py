import pytest


@pytest.mark.parametrize(("module", "said"), [("argus.cli", "quickstart"), ("argus", "--workdir")])
def test_help_works_as_a_process(cli, module, said):
    process = cli.spawn("--help", module=module)
    assert (said in process.stdout.read(), process.wait()) == (True, 0)
