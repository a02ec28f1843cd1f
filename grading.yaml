# How the assignment is graded. docs/instructors.md explains every key.
version: 1
title: "Week 5: Triton"

# How many problems count, or a list of their names. The score is their mean.
required_problems: 1

# The course's GPU. With no GPU, the check answers driver queries as this one would.
target: sm_90

limits:
  import_seconds: 60
  case_seconds: 60 # on a GPU, compiling included
  interpreter_case_seconds: 20 # a case that is only slow here is not checked, and not failed
  tuning_seconds: 60 # for each timed shape; autotune then keeps the best it has found
  memory_mib: 8192 # these four are for one confined worker, and all that it starts
  processes: 256
  disk_mib: 2048
  output_mib: 16

timing:
  rounds: 5
  round_ms: 12
  most_noise: 0.03 # the spread between the references above which a shape is timed again
  patience_seconds: 120 # for a busy or noisy GPU, after which there is no grade

# A group's points are shared equally among its cases, and speed points among the shapes.
# A shape earns min(1, ratio / full_marks_at) of its share, where
# ratio = the faster reference's time / the student's time.
problems:
  softmax:
    groups: { basic: 12, shapes: 12, values: 10, repeat: 2, wide: 6, strides: 6, large: 2 }
    speed:
      points: 20
      full_marks_at: 0.85
      shapes: # rows, width
        - { shape: [1638400, 80], dtype: float16 } # narrow rows
        - { shape: [4096, 32768], dtype: bfloat16 } # rows wider than the starter's block
        - { shape: [26624, 5000], dtype: float16 } # a width that is no multiple of 16

  gemm:
    groups: { basic: 12, shapes: 12, deep: 5, precision: 9, repeat: 2, strides: 8, large: 2 }
    speed:
      points: 20
      full_marks_at: 0.80
      shapes: # M, N, K
        - { shape: [4096, 4096, 4096], dtype: float16 } # large tiles
        - { shape: [128, 8192, 32768], dtype: bfloat16 } # a skinny product
        - { shape: [4096, 4096, 4104], dtype: float16 } # a depth that is no multiple of 16

  custom_op:
    groups:
      { basic: 9, shapes: 7, values: 6, gradients: 14, repeat: 2, wide: 4, strides: 6, large: 2 }
    speed:
      points: 20
      full_marks_at: 0.90
      shapes: # rows, width; timed forward plus backward
        - { shape: [1048576, 80], dtype: float16 } # narrow rows
        - { shape: [32768, 3000], dtype: bfloat16 } # a width that is no multiple of 16
        - { shape: [2048, 16384], dtype: bfloat16 } # few wide rows

  attention:
    challenge: true # It cannot stand in for the others. Any points that you give it are a bonus.
    groups: { basic: 0, shapes: 0, values: 0, precision: 0, repeat: 0, strides: 0, large: 0 }
    speed:
      points: 0
      full_marks_at: 0.80
      baseline: [triton, pytorch] # PyTorch uses cuDNN where it can
      shapes: # B, H, S, D. In bfloat16 on a T4, PyTorch would hold every score
        - { shape: [4, 16, 4096, 128], dtype: float16 }
        - { shape: [1, 16, 16384, 128], dtype: float16 }
        - { shape: [4, 32, 4096, 64], dtype: float16 }

# Marked by staff, from assignment.pdf.
rubric:
  - id: mapping
    points: 10
    title: Each part of the CUDA kernel is matched to the Triton that replaces it
  - id: benchmark
    points: 10
    title: Runtime, speed-up, lines of code and complexity, with the GPU and software named
  - id: analysis
    points: 10
    title: The three questions are answered from the student's own evidence
