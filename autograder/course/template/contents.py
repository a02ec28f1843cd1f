"""What the students' copy is made from. A wheel's build reads this, so it imports nothing."""

# These lie beside each other in a checkout, and where the packages are installed.
FROM_PACKAGES = """
    autograder/**/*.py autograder/**/*.typ autograder/**/templates/*
    reference_cuda/*.py reference_cuda/README.md reference_cuda/*/*.cu reference_cuda/*/*.cuh
"""
COPIED = """
    starter/README.md starter/kernel_optimized.cu starter/*/README.md starter/*/lesson.py
    starter/*/exercise.py starter/*/*.svg starter/*/add.cu week5/README.md week5/colab.ipynb
    week5/conftest.py week5/test_cases.py docs/debugging.md
    docs/machines.md docs/feedback.md docs/grading.md docs/report.md docs/report.schema.json
    docs/write-up.md docs/inspect.md docs/references.md docs/references/*
    .devcontainer/* .github/workflows/grade.yml .gitignore LICENSE Makefile scripts/set_up.py
    pyproject.toml
"""
# A wheel carries these too, for the staff's commands.
FOR_STAFF = """
    samples/starter/* samples/new_problem/**/* samples/*/tutorial.py samples/*/textbook.py
    samples/*/tuned.py samples/*/first.py
    problems/**/* runner/ruleset.json
"""
