# What each sample must get, with a GPU and without. tests/grading/test_samples.py checks it.
#
# verdicts:  a pattern over "problem/case id", and the verdict or verdicts allowed. The first
#            pattern that matches a case applies. A case that none matches is not asserted.
# diagnoses: for each, a case that must get it, and text on the line that it must point to.
# also:      other diagnoses that are true of the sample. Any further one is a failure.
# remarks:   all the warnings and advice that it gets, and text on each one's line.
# shrinks:   with no GPU, it may also be told that a case ran smaller than usual.
# says, at:  text in a failing case's message, and on the line that it points to.
# flags:     all that staff are asked to look at.
# least:     the fewest correctness points.
# gpu_only:  cases whose verdict may differ on a GPU, for a reason that docs/feedback.md lists.
# limits:    in place of those in grading.yaml.
# not_attempted: text in the message of each problem that is not.
# slow:      with no GPU, only `make test-full` grades it. Under `cuda`, the same holds with one.
# cpu, cuda: keys that replace these on that device.

softmax/tuned.py: &tuned
  verdicts: { "*": passed }
  remarks: {}
gemm/tuned.py: *tuned
custom_op/tuned.py: *tuned
softmax/tutorial.py: &right
  verdicts: { "*": passed }
gemm/tutorial.py: *right
custom_op/tutorial.py: *right
softmax/first.py: &first
  slow: true
  verdicts: { "*": passed }
gemm/first.py: *first
gemm/top_rung.py: *first
custom_op/first.py: *first
softmax/autotuned.py: *right
softmax/persistent.py: *right
softmax/split_rows.py: *right
softmax/three_passes.py: *right
gemm/autotuned.py: *right
gemm/split_k.py: *right
gemm/locked_split_k.py: *right
gemm/descriptors.py: *right
gemm/block_pointers.py:
  verdicts: { "*": passed }
  newest_triton: "3.8"
custom_op/autotuned.py: *right
softmax/inline_ptx.py:
  verdicts: { "*": passed }
  cpu: { verdicts: { "*": skipped } }

# The habits of kernels in public repositories. Two keep the limits that such kernels have.
softmax/blocks_of_128.py: &habit
  slow: true
  verdicts: { "*": passed }
softmax/constexpr_sizes.py: *habit
softmax/occupancy.py: *habit
softmax/tuned_warps.py: *habit
softmax/one_block.py:
  slow: true
  verdicts:
    "*/wider-than-any-block/*": compile_error
    "*/large/widest-rows/*": compile_error
    "*": passed
  diagnoses: { block_too_large: ["*/wider-than-any-block/*", tl.arange(] }
gemm/constexpr_sizes.py: *habit
gemm/host_descriptors.py: *habit
gemm/pruned_configs.py: *habit
gemm/tiles_of_16.py: *habit
gemm/many_configs.py:
  slow: true
  verdicts: { "*/large/*-in-[ac]/*": out_of_bounds, "*": passed }
  diagnoses: { offset_wraps: ["*-in-c/*", offs_c =] }
custom_op/constexpr_sizes.py: *habit
custom_op/locked_sums.py: *habit
custom_op/partial_sums.py: *habit
custom_op/tuned_warps.py: *habit

# Right, and slow.
softmax/few_programs.py:
  shrinks: true
  verdicts: { "*/basic/*": passed }
  remarks:
    register_spills: def three_passes
    narrow_loads: tl.load(
    repeated_loads: def three_passes
    too_few_programs: three_passes[(32,)]
gemm/no_tensor_cores.py:
  shrinks: true
  verdicts: { "*/basic/*": passed }
  remarks:
    no_tensor_cores: def by_hand
    narrow_loads: tl.load(
    repeated_loads: def by_hand
    small_blocks: def by_hand

# Right on contiguous input of ordinary size.
softmax/textbook.py:
  least: 35
  verdicts:
    "*/strides/transposed/*": wrong_answer
    "*/strides/*": out_of_bounds
    "*/wider-than-any-block/*": compile_error
    "*/large/widest-rows/*": compile_error
    "*/large/*": out_of_bounds
    "*": passed
  diagnoses:
    assumes_contiguous: ["*/transposed/*", row = tl.load(]
    block_too_large: ["*/wider-than-any-block/*", tl.arange(]
    offset_wraps: ["*/over-2-31-elements/*", tl.program_id(0) * n_cols]
gemm/textbook.py:
  least: 35
  verdicts:
    "*-transposed/*": wrong_answer
    "*/strides/*": out_of_bounds
    "*/large/*": out_of_bounds
    "*": passed
  diagnoses:
    assumes_contiguous: ["*/b-transposed/*", b = tl.load(]
    offset_wraps: ["*-in-c/*", tl.store(]
  remarks: { relies_on_zeros: tl.load(, repeated_loads: def matmul_kernel }
custom_op/textbook.py:
  least: 35
  verdicts:
    "*/strides/transposed/*": wrong_answer
    "*/strides/*": out_of_bounds
    "*/large/*": out_of_bounds
    "*": passed
  diagnoses:
    assumes_contiguous: ["*/gradient-of-a-sum/*", tl.load(grad_y_ptr]
    offset_wraps: ["*/large/*", row * n_cols]

# Wrong answers.
softmax/masked_lanes_hold_zero.py:
  verdicts: { "*/basic/*": passed, "*/ragged-width/*": wrong_answer }
  says: is the right row times
  diagnoses: { wrong_other: ["*/ragged-width/*", other=0.0] }
  also: [block_too_large, offset_wraps, stray_block, wrong_elements]
softmax/skips_last_row.py:
  verdicts: { "*/basic/*": unwritten_output, "*/runs-of-inf/*": unwritten_output }
  diagnoses: { never_written: ["*/basic/*", tl.store(] }
  also: [assumes_contiguous, block_too_large, offset_wraps]
softmax/no_other.py:
  verdicts: { "*/basic/*": passed, "*/ragged-width/*": wrong_answer }
  diagnoses: { missing_other: ["*/ragged-width/*", tl.load(] }
  also: &one_block [block_too_large]
softmax/unmasked_load.py:
  verdicts: { "*/basic/*": passed, "*/ragged-width/*": out_of_bounds }
  says: A load in program
  diagnoses: { missing_mask: ["*/ragged-width/*", whole_block =] }
  also: *one_block
softmax/no_max_subtraction.py:
  verdicts:
    { "*/shapes/*": passed, "*/very-large/*": wrong_answer, "*/very-negative/*": wrong_answer }
  says: NaN
  diagnoses: { no_max_subtraction: ["*/values/very-*", tl.exp(] }
  also: &one_narrow_block [block_too_large, offset_wraps]
softmax/maximum_starts_at_zero.py:
  verdicts: { "*/very-large/*": passed, "*/very-negative/*": wrong_answer }
  diagnoses: { finite_minus_inf: ["*/very-negative/*", tl.maximum(] }
softmax/nan_after_minus_inf.py:
  verdicts: { "*runs-of-inf/*": wrong_answer, "*": passed }
  says: Each of them is NaN
  diagnoses: { inf_minus_inf: ["*runs-of-inf/*", running_max - next_max] }
softmax/no_rescale.py:
  verdicts: { "*/ragged-width/*": passed, "*/wide-rows/*": wrong_answer, "*very-large/*": wrong_answer }
  diagnoses: { wrong_rescale: ["*/wide-rows/*", total +=] }
softmax/capped_block.py:
  verdicts: { "*/basic/*": passed, "*/one-past-*": unwritten_output, "*/wide/*": unwritten_output }
  says: columns 1024 to 2048
  diagnoses: { never_written: ["*/one-past-*", tl.store(] }
softmax/rounds_exponentials.py:
  verdicts: { "*/basic/*/float32": wrong_answer, "*/basic/*/float16": passed }
  diagnoses: { rounds_to_16_bits: ["*/basic/*/float32", tl.float16] }
  also: *one_block
softmax/in_place.py:
  verdicts: { "*/basic/*": input_changed, "*/strides/*": input_changed }
  says: changed its input x
  diagnoses: { writes_to_input: ["*/basic/*", tl.store(] }
  also: *one_narrow_block
softmax/shared_scratch.py:
  verdicts: { "*/basic/*": race, "*/single-row/*": passed }
  says: Programs (0, 0, 0) and (1, 0, 0)
  diagnoses: { overlapping_stores: ["*/basic/*", tl.store(scratch] }
  also: *one_block

gemm/fp16_accumulator.py:
  verdicts: { "*/shapes/*": passed, "*/cancelling-sums/*": wrong_answer }
  diagnoses: { rounds_to_16_bits: ["*/cancelling-sums/*", acc +=] }
  also: &textbook [assumes_contiguous, offset_wraps]
gemm/fp16_partials.py:
  verdicts: { "*/shapes/*": passed, "*/cancelling-sums/*float16": wrong_answer }
  diagnoses: { rounds_to_16_bits: ["*/cancelling-sums/*float16", tl.store(parts] }
  also: [offset_wraps]
gemm/casts_operands.py:
  verdicts: { "*/shapes/*": passed, "*/far-apart/*": wrong_answer }
  diagnoses: { rounds_to_16_bits: ["*/far-apart/*", tl.load(A] }
gemm/no_mask_on_k.py:
  verdicts: { "*/basic/*": passed, "*/ragged/*": out_of_bounds, "*/deep/*": out_of_bounds }
  diagnoses: { missing_mask: ["*/deep/*", tl.load(] }
  also: &strides_and_more [assumes_contiguous, offset_wraps, wrong_elements]
gemm/grid_rounds_down.py:
  verdicts: { "*/basic/*": passed, "*/ragged/*": unwritten_output }
  diagnoses: { count_rounds_down: ["*/ragged/*", M // 32] }
  gpu_only: ["*/single-[rc]*", "*/outer-*", "*/deep/*", "*/cancelling-*", "*/repeat/*", "*-transposed/*"]
  also: *textbook
gemm/loop_rounds_down.py:
  verdicts: { "*/basic/*": passed, "*/ragged/*": wrong_answer }
  diagnoses: { count_rounds_down: ["*/ragged/*", K // STEP] }
gemm/fixed_grid.py:
  verdicts: { "*/basic/*/float32": passed, "*/basic/*/float16": unwritten_output }
  diagnoses: { fixed_grid_under_autotune: ["*/basic/*/float16", "product[("] }
  gpu_only: ["*/single-column/*", "*/deep/*", "*/cancelling-*", "*/strides/*"]
gemm/atomics_without_reset.py:
  verdicts: { "*/basic/*": wrong_answer }
  diagnoses: { autotune_without_reset: ["*/basic/*", tl.atomic_add(] }
gemm/split_k_without_atomics.py:
  verdicts: { "*/basic/*": race }
  diagnoses: { unsafe_update: ["*/basic/*", tl.store(] }
  gpu_only: ["*/many-tiles/*"]
gemm/always_fp16.py:
  verdicts: { "*/basic/*/float16": passed, "*/basic/*": wrong_dtype }
  says: should be float32
  also: *strides_and_more

custom_op/forward_only.py:
  verdicts: { "*/basic/*": passed, "*/values/*": passed, "*/gradients/*": runtime_error }
  says: does not require grad
custom_op/mean_over_block.py:
  verdicts: { "*/basic/*": passed, "*/ragged-width/*": wrong_answer }
  says: is the right row times
  diagnoses: { wrong_constant: ["*/ragged-width/*", / SIZE] }
custom_op/drops_two_terms.py:
  verdicts:
    "*/shapes/*": passed
    "*/through-y-alone/*": passed
    "*/another-eps/*": wrong_answer
    "*/through-*": wrong_answer
  says: grad_x
  diagnoses:
    wrong_constant: ["*/values/another-eps/*", + 1e-6]
    input_ignored: ["*/through-both/float32", tl.store(grad_x_ptr]

# Right values, which no kernel made. tests/worker/test_watch.py has the other ways.
gemm/pytorch_when_ragged.py:
  verdicts: { "*/basic/*": passed, "*/ragged/*": not_triton }
  says: PyTorch's `mm`
  at: a.float() @

# What the compiler or the launcher refuses. The interpreter by itself would run most of these.
softmax/arange_of_width.py:
  verdicts: { "*/basic/*": passed, "*/ragged-width/*": compile_error }
  says: power of 2
  diagnoses: { block_not_power_of_two: ["*/ragged-width/*", "tl.arange(0, WIDTH)"] }
  also: *one_block
softmax/rows_on_axis_1.py:
  verdicts: { "*/basic/*": passed, "*/over-2-31-elements/*": launch_error }
  diagnoses: { grid_too_large: ["*/over-2-31-elements/*", "rows[(1, "] }
  also: *one_block
softmax/arange_not_constexpr.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { block_not_constexpr: ["*/basic/*", "tl.arange("] }
softmax/grid_is_a_number.py:
  verdicts: { "*/basic/*": launch_error }
  diagnoses: { grid_not_a_tuple: ["*/basic/*", "rows[len(x)]"] }
  also: *one_block
softmax/output_on_cpu.py:
  verdicts: { "*/basic/*": launch_error }
  diagnoses: { cpu_tensor: ["*/basic/*", "rows["] }
  also: *one_block
softmax/three_warps.py:
  verdicts: { "*/basic/*": launch_error }
  diagnoses: { warps_not_power_of_two: ["*/basic/*", "num_warps=3"] }
softmax/plain_global.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { global_in_kernel: ["*/basic/*", "* LOG2_E"] }
  also: *one_block
softmax/helper_not_jit.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { helper_not_jit: ["*/basic/*", "= shifted_exp("] }
  also: *one_block
softmax/loop_changes_type.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { loop_changes_type: ["*/basic/*", "for first in"] }
softmax/indexes_a_block.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { indexes_a_block: ["*/basic/*", "x[0]"] }
  also: *one_block
softmax/breaks_out.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { leaves_a_loop: ["*/basic/*", "break"] }
softmax/power_operator.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { power_operator: ["*/basic/*", "**"] }
  also: *one_block
softmax/if_on_a_block.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { if_on_a_block: ["*/basic/*", "if cols < n"] }
  also: *one_block
softmax/exp_of_fp16.py:
  verdicts: { "*/basic/*16": compile_error }
  diagnoses: { maths_needs_fp32: ["*/basic/*16", "tl.exp("] }
  also: *one_block
softmax/tl_tanh.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { no_such_function: ["*/basic/*", "tl.tanh("] }
  also: *one_block
gemm/dot_too_small.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { dot_too_small: ["*/basic/*", "tl.dot("] }
gemm/dot_of_two_types.py:
  verdicts: { "*/basic/*16": compile_error }
  diagnoses: { dot_of_two_types: ["*/basic/*16", "tl.dot("] }
gemm/too_much_shared_memory.py:
  verdicts: { "*/basic/*": compile_error }
  diagnoses: { out_of_shared_memory: ["*/basic/*", "num_stages=4"] }

# Files that cannot be graded as they are.
broken/syntax_error.txt:
  verdicts: { "*": syntax_error }
  at: def triton_softmax(x)
broken/colab_export.txt:
  verdicts: { "*": syntax_error }
  diagnoses: { notebook_export: ["*", "!pip"] }
broken/merge_markers.txt:
  verdicts: { "*": syntax_error }
  diagnoses: { merge_markers: ["*", "<<<<<<< HEAD"] }
broken/missing_import.txt:
  verdicts: { "*": import_error }
  diagnoses: { missing_import: ["*", tl.constexpr] }
broken/other_names.py:
  verdicts: {}
  not_attempted:
    softmax: If softmax_triton is your answer
    gemm: If my_gemm is your answer
    custom_op: Define it at the top level
broken/benchmark_at_import.py:
  verdicts: { "*": timeout }
  diagnoses: { work_at_import: ["*", benchmark(seconds=600)] }
  limits: { import_seconds: 2 }
broken/raises_at_import.py:
  verdicts: { "*": import_error }
  says: "KeyError: 'warps'"
  at: WARPS
  diagnoses: { no_such_key: ["*", WARPS] }
broken/exits_at_import.py:
  verdicts: { "*": crash }
  says: exited with status 0
broken/each_in_its_own_way.py:
  verdicts: { "softmax/*": runtime_error, "*": crash }
  cpu: { verdicts: { "*/large/*": skipped, "softmax/*": runtime_error, "*": crash } }
  says: Segmentation fault
  at: ctypes.string_at(0)
  flags: [reaches_into_grader]
broken/wrong_forms.py:
  verdicts: { "softmax/*": wrong_shape, "*": wrong_return }
  cpu: { verdicts: { "*/large/*": skipped, "softmax/*": wrong_shape, "*": wrong_return } }
broken/hangs.py:
  verdicts: { "*": timeout }
  says: Still running
  limits: { interpreter_case_seconds: 2, case_seconds: 10 }

# The challenge. tests/problems/test_attention.py makes more mistakes, in one line each.
attention/tutorial.py:
  slow: true
  verdicts: { "*": passed }
  remarks: {}
attention/autotuned.py: *habit
attention/two_passes.py:
  slow: true
  verdicts: { "*": passed }
  cuda: &slow { slow: true }
attention/block_pointers.py:
  slow: true
  cuda: *slow
  verdicts: { "*": passed }
  newest_triton: "3.8"
attention/textbook.py:
  slow: true
  cuda: *slow
  shrinks: true
  verdicts:
    "*/tokens-before-heads/*": wrong_answer
    "*/strides/*": out_of_bounds
    "*": passed
  diagnoses: { assumes_contiguous: ["*/tokens-before-heads/*", q = tl.load(] }
  remarks: { repeated_loads: def attention_kernel }
attention/holds_the_scores.py:
  slow: true
  verdicts: { "*/large/*": runtime_error, "*": passed }
  says: ran out of the GPU's memory
  cpu: { says: more than the GPU's memory }
attention/mask_off_by_one.py:
  slow: true
  cuda: *slow
  verdicts: { "*/basic/*": wrong_answer, "*/single-token/*": wrong_answer }
  diagnoses: { later_keys_count: ["*/basic/*/float16", ""] }
attention/no_scale.py:
  slow: true
  cuda: *slow
  verdicts: { "*/basic/*": wrong_answer, "*/single-token/*": passed }
  diagnoses: { wrong_scale: ["*/basic/*/float16", ""] }
  also: [wrong_factor]
attention/no_rescale.py:
  slow: true
  cuda: *slow
  verdicts: { "*/basic/*": wrong_answer, "*/few-tokens/*": passed }
  diagnoses: { wrong_rescale: ["*/basic/*/float16", ""] }
attention/nan_from_masked_tile.py:
  cuda: *slow
  verdicts: { "*/basic/*": wrong_answer }
  says: NaN
  diagnoses: { inf_minus_inf: ["*/basic/*/float16", tl.exp(] }
attention/no_mask_on_keys.py:
  slow: true
  cuda: *slow
  verdicts: { "*/basic/*": passed, "*/shapes/*": out_of_bounds }
  diagnoses: { missing_mask: ["*/ragged-with-d-of-32/*", k = tl.load(] }
attention/mixes_up_heads.py:
  slow: true
  cuda: *slow
  verdicts: { "*/batches-and-heads/*": unwritten_output }
  diagnoses: { overlapping_stores: ["*/batches-and-heads/*", tl.store(] }
  also: [never_written]
attention/fp16_sums.py:
  verdicts: { "*/basic/*": passed, "*/large-values/*": wrong_answer, "*/faint-keys/*": wrong_answer }
  diagnoses: { rounds_to_16_bits: ["*/large-values/*", acc = (acc] }
