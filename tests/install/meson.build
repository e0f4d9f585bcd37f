install_env = {'FRAMELANE_BUILD': meson.project_build_root()}

test(
  'manuals',
  find_program('manuals'),
  args: [framelane_cli, get_variable('framelaned', [])],
  protocol: 'tap',
  suite: 'install',
  timeout: 300,
)

# Sanitizers add symbols, and a program must be built with them to use such a library.
if sanitized
  subdir_done()
endif

test(
  'install',
  find_program('installed'),
  args: [get_option('prefix'), get_option('libdir')] + cpp.cmd_array()[-1],
  env: install_env,
  protocol: 'tap',
  suite: 'install',
  timeout: 600,
)

if have_opencl and have_vulkan and cpp.sizeof('long') == 8
  test(
    'symbols',
    find_program('../../scripts/symbols'),
    args: '--check',
    env: install_env,
    depends: libframelane,
    suite: 'install',
  )
endif
