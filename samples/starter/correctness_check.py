"""Check triton_kernel.py with the cases that grade it, and with your own.

    python week5/correctness_check.py [--only PROBLEM] [--seed N] [--device cpu]
                                      [--case ID] [--pdb] [--watch]

docs/debugging.md explains the last three.
With no GPU, the kernels run in Triton's interpreter, on smaller cases.
On macOS or Windows, use the dev container or colab.ipynb: see docs/machines.md.
"""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def my_cases():
    """Add inputs that you think could break your kernel. The grader works out the answers.

    They earn no points. A case for a problem that you have not attempted is ignored.
    """
    import torch

    from autograder import OwnCase

    yield OwnCase("softmax", "a tie", x=torch.tensor([[3.0, 3.0, -1.0]]))
    yield OwnCase("gemm", "identity", a=torch.eye(5), b=torch.arange(15.0).reshape(5, 3))
    ones = torch.ones(2, 3)
    yield OwnCase("custom_op", "h is zero", x=ones, residual=-ones, weight=ones[0], eps=1e-3)
    qkv = torch.randn(3, 1, 2, 40, 32).half()
    yield OwnCase("attention", "two heads", q=qkv[0], k=qkv[1], v=qkv[2])


def main():
    venv = HERE.parent / (os.environ.get("VENV") or ".venv")
    python = venv / "bin" / "python"
    sys.path.insert(0, str(HERE.parent))
    try:
        from autograder.system.requirements import way_to_linux

        if way_to_linux():
            stop(way_to_linux())
        is_set_up = (venv / "ready").exists() and python.exists()
        if is_set_up and Path(sys.prefix).resolve() != venv.resolve():
            os.execv(python, [python, *sys.argv])
        from autograder import check
    except ImportError as error:
        stop(f"{error}. Run `make setup` in {HERE.parent} first.")
    check(HERE, my_cases)


def stop(reason):
    print(reason, file=sys.stderr)
    sys.exit(3)


if __name__ == "__main__":
    main()
