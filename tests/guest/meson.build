guest = find_program(meson.project_source_root() / 'scripts/guest')

subdir('capture')
subdir('cameras')
if have_kms and have_opencl and have_vulkan
  subdir('display')
endif

test('udev-rules', find_program('udev-rules'), protocol: 'tap', suite: ['guest', 'install', 'extended'], timeout: 600)
