test(
  'field-kit-runner',
  find_program('runner-test'),
  protocol: 'tap',
  suite: ['field-kit', 'no-sanitizer'],
  timeout: 600,
)

if have_opencl and have_vulkan and not sanitized and host_machine.cpu_family() == 'x86_64'
  test(
    'field-kit-in-bare-roots',
    find_program('bare-roots-test'),
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    depends: [framelane_cli, compute_tests, gpu_convert_tests],
    protocol: 'tap',
    suite: ['field-kit', 'extended', 'no-sanitizer'],
    timeout: 3600,
  )
endif
