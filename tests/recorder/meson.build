if not is_variable('ffmpeg_module') or not is_variable('framelaned')
  subdir_done()
endif

recorder_env = environment({'PYTHONDONTWRITEBYTECODE': '1', 'PYTHONPATH': meson.project_source_root() / 'tests/support'})
recorder_env.prepend('PATH', meson.project_build_root() / 'apps/framelane', meson.project_build_root() / 'apps/framelaned')

# In a mount namespace of its own it can make a small disk, and needs no root.
test(
  'recorder',
  find_program('unshare'),
  args: ['--map-root-user', '--mount', files('recorder_test.py')],
  env: recorder_env,
  depends: [framelane_cli, framelaned, ffmpeg_module],
  suite: 'files',
  timeout: 1200,
)
