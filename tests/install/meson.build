test(
  'manuals',
  find_program('manuals'),
  args: [framelane_cli, get_variable('framelaned', [])],
  protocol: 'tap',
  suite: ['install', 'no-sanitizer'],
  timeout: 300,
)

test(
  'install',
  find_program('installed'),
  args: [get_option('prefix'), get_option('libdir')] + cpp.cmd_array()[-1],
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  protocol: 'tap',
  suite: ['install', 'no-sanitizer'],
  timeout: 600,
)
