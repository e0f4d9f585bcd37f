if not is_variable('view_module')
  subdir_done()
endif

view_publisher = executable(
  'view-publisher', 'publisher.cpp',
  dependencies: framelane_dep,
  override_options: test_options,
)
view_env = environment({'PYTHONDONTWRITEBYTECODE': '1', 'PYTHONPATH': meson.project_source_root() / 'tests/support'})
view_env.prepend('PATH', meson.project_build_root() / 'apps/framelane', meson.current_build_dir())

test(
  'view',
  find_program('in-namespace'),
  args: files('http_test.py'),
  env: view_env,
  depends: [framelane_cli, linked_modules, view_publisher],
  suite: 'view',
  timeout: 900,
)
test(
  'view-browser',
  find_program('in-namespace'),
  args: files('browser_test.py'),
  env: view_env,
  depends: [framelane_cli, linked_modules, view_publisher],
  suite: ['view', 'no-sanitizer'],
  timeout: 900,
)
