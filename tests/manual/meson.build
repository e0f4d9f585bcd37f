test('manual-links', find_program('links'), suite: ['manual', 'no-sanitizer'])
test(
  'manual-reference',
  find_program('reference'),
  depends: [framelane_cli, linked_modules],
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  suite: ['manual', 'no-sanitizer'],
)

# The commands that need a camera run with tests/guest/capture, as `capture-chain`.
if is_variable('framelaned') and have_opencl and have_vulkan
  manual_env = environment()
  manual_env.prepend('PATH', meson.project_build_root() / 'apps/framelane')
  manual_env.prepend('PATH', meson.project_build_root() / 'apps/framelaned')
  test(
    'manual',
    find_program('run'),
    args: 'host',
    depends: [framelane_cli, framelaned, linked_modules],
    env: manual_env,
    protocol: 'tap',
    suite: ['manual', 'no-sanitizer'],
    timeout: 1200,
  )
endif

if is_variable('framelaned') and have_opencl and have_vulkan and have_python and have_gstreamer
  test(
    'cookbook',
    find_program('cookbook'),
    args: python.full_path(),
    depends: [framelane_cli, framelaned, linked_modules, python_package, gst_plugin],
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    suite: ['manual', 'no-sanitizer'],
    timeout: 900,
  )
endif
