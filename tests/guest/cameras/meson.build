# A program that loads modules links the shared library.
camera_tests = executable(
  'camera-tests',
  '../capture/rig.cpp',
  '../capture/tap.cpp',
  'drivers_test.cpp',
  'loopback_test.cpp',
  'output_test.cpp',
  'usb_link.cpp',
  'uvc_camera.cpp',
  'webcam_test.cpp',
  is_variable('alsa_module') ? 'audio_test.cpp' : [],
  include_directories: private_includes,
  link_with: test_support,
  dependencies: [framelane_dep, fmt, threads, gtest, gmock, is_variable('alsa_module') ? alsa_deps : []],
  override_options: test_options,
)

test(
  'cameras',
  find_program('run-guest'),
  args: camera_tests,
  depends: [framelane_cli, get_variable('alsa_module', [])],
  protocol: 'gtest',
  suite: ['guest', 'v4l2'],
  priority: 2,
  timeout: 1200,
)
