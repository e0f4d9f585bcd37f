if not have_gstreamer
  subdir_done()
endif

gst_tests = executable(
  'gst-tests',
  files(
    'filter_test.cpp',
    'guest_test.cpp',
    'launch.cpp',
    'leak_test.cpp',
    'manual_test.cpp',
    'sink_test.cpp',
    'src_test.cpp',
  ),
  include_directories: include_directories('../..'),
  # The shared library, as the plugin has it.
  link_with: test_support,
  dependencies: [fmt, framelane_dep, gtest, gmock, gstreamer, dependency('gstreamer-app-1.0', include_type: 'system')],
  override_options: test_options,
)

test(
  'gst',
  find_program('run-host'),
  args: [gst_plugin.full_path(), gst_tests.full_path()],
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  depends: [framelane_cli, gst_plugin, gst_tests],
  protocol: 'gtest',
  suite: 'gst',
  timeout: 900,
)

# With FRAMELANE_TEST_ALL it also builds the plugin against Debian 13's GStreamer, with no sanitizer.
if not sanitized
  test(
    'gst-guest',
    find_program('run-guest'),
    args: [gst_plugin.full_path(), gst_tests.full_path()],
    env: {'FRAMELANE_BUILD': meson.project_build_root()},
    depends: [card_model, framelane_cli, gst_plugin, gst_tests],
    protocol: 'tap',
    suite: ['guest', 'gst'],
    priority: 1,
    timeout: 1500,
  )
endif
