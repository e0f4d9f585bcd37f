# push_dma_buf needs a dma-heap, so it runs with the capture tests, in the guest.
test(
  'samples',
  find_program('run'),
  args: [meson.project_build_root() / 'samples', samples.keys()],
  env: strict_gpu_env,
  depends: [sample_programs, strict_gpu_depends],
  protocol: 'tap',
  suite: ['samples', 'no-sanitizer'],
  timeout: 600,
)
