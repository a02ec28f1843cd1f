"""The audit's rules, with made-up launches. test_honest_time.py has real ones."""

import pytest

from autograder.worker.launch_audit import LaunchAudit

FILL = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEE"
EXP = "_ZN2at6native29vectorized_elementwise_kernelILi4EZZZNS0_15exp_kernel_cuda"
DIVIDE = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_10DivFunctorIfEE"
SELECT, SOFTMAX, CUBLAS = "DeviceSelectSweepKernel", "softmax_warp_forward", "nvjet_hsh_128x256"
WATCHED = {"fill": FILL, "exp": EXP, "nonzero": SELECT, "_softmax": SOFTMAX}


@pytest.mark.parametrize(
    ("allowance", "allowed"),
    [
        (None, set()),
        ("harmless", {FILL, SELECT}),
        ("any", {FILL, EXP, DIVIDE, SELECT, SOFTMAX}),
    ],
)
def test_a_launch_outside_an_operation_is_reported_unless_it_is_allowed(allowance, allowed):
    audit, unreported = LaunchAudit(), {"triton", *WATCHED.values(), DIVIDE, CUBLAS}
    for name, kernel in WATCHED.items():
        audit.operation(name, audit._hear, [kernel], {})
    with audit.reporting(lambda *_: unreported.remove("triton"), allowance):
        audit.one_launch(audit._hear, "triton")
    for kernel in unreported - {"triton"}:
        with audit.reporting(lambda *_, kernel=kernel: unreported.remove(kernel), allowance):
            audit._hear(kernel)
    assert unreported == {"triton", *allowed}
