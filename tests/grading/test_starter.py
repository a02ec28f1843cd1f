"""These use samples/starter, so that filling in week5/ breaks none of them."""

from places import ONE_CASE, ONE_OF_EACH_KIND, failures, filled_in, sample

STARTER = sample("starter/triton_kernel.py")


FORWARD, BACKWARD = "add_rmsnorm_forward_kernel", "add_rmsnorm_backward_kernel"


def test_the_untouched_starter_scores_zero_as_not_attempted(grade, device):
    report = grade(STARTER, device)
    assert {problem.status for problem in report.problems.values()} == {"not_attempted"}
    assert (report.score, report.unmeasured_points) == (0, 0)
    assert report.provisional == (device == "cpu")


def test_only_the_kernels_are_left_to_write(grade, device):
    report = grade(
        filled_in("softmax_kernel", "matmul_kernel", FORWARD, BACKWARD),
        device,
        cases=ONE_OF_EACH_KIND,
    )
    assert [p.status for p in report.problems.values()] == [*3 * ["passed"], "not_attempted"]


def test_a_forward_pass_alone_is_an_attempt_that_points_at_the_other_todo(grade):
    report = grade(filled_in(FORWARD), only="custom_op", cases=ONE_OF_EACH_KIND)
    assert report.score > 0
    assert {failure.verdict for failure in failures(report)} == {"not_implemented"}
    assert BACKWARD in failures(report)[0].source


def test_the_finished_custom_op_passes_opcheck_and_compiles_as_one_graph(
    grade, device, monkeypatch
):
    monkeypatch.setattr("autograder.judge.schedule.cases_at_once", lambda *_: 1)
    # The stand-in for CUDA would skip torch.compile, so this takes the real one, on real devices.
    backend = "inductor" if device == "cuda" else "aot_eager"
    source = f"""{filled_in(FORWARD, BACKWARD)}
compile = vars(torch)["compile"]
inputs = [torch.randn(s, device="cuda", requires_grad=True) for s in [(5, 40), (5, 40), (40,)]]
assert set(torch.library.opcheck(add_rmsnorm, (*inputs, 1e-3)).values()) == {{"SUCCESS"}}

def loss(*inputs):
    y, h = triton_add_rmsnorm(*inputs)
    return (y * h).sum()

compiled = compile(loss, fullgraph=True, backend="{backend}")
torch.testing.assert_close(*(torch.autograd.grad(f(*inputs), inputs) for f in (loss, compiled)))
assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
raise EOFError("the end")
"""
    report = grade(source, device, only="custom_op", cases=ONE_CASE, import_seconds=300)
    assert report.problems["custom_op"].cases[0].message.endswith("EOFError: the end")
