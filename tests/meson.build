gtest = dependency('gtest', main: true, required: get_option('tests'))
gmock = dependency('gmock', required: get_option('tests'))
rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: get_option('tests'))
if not (gtest.found() and gmock.found() and rapidcheck.found())
  subdir_done()
endif

# Tests spend their time in the library, and compile several times faster unoptimised and as one unit.
test_options = ['optimization=0', 'unity=on', 'unity_size=100']
test_support = static_library(
  'test-support', 'support/support.cpp',
  cpp_args: [
    '-DFRAMELANE_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    '-DFRAMELANE_PROGRAM_DIRS="@0@/apps/framelane:@0@/apps/framelaned"'.format(meson.project_build_root()),
  ],
  include_directories: private_includes,
  dependencies: gtest,
  override_options: test_options,
)
# A test that runs `framelane` also needs `depends: framelane_cli`.
test_dep = declare_dependency(link_with: test_support, dependencies: [framelane_private_dep, gtest, gmock])

subdir('drivers')
subdir('unit/kernels')
subdir('unit/core')
subdir('unit/slab')
subdir('unit/files')
subdir('unit/compute')
subdir('unit/gpu-convert')
subdir('unit/mjpeg')
subdir('unit/deinterlace')
subdir('unit/v4l2')
subdir('unit/kms')
subdir('unit/share')
subdir('cuda')
subdir('codecs')
subdir('overlay')
subdir('view')
subdir('alsa')
subdir('system')
subdir('host-compiler')
subdir('install')
if is_variable('samples')
  subdir('samples')
endif
subdir('guest')
subdir('card')
subdir('unit/fabric')
subdir('daemon')
subdir('recorder')
subdir('gst')
if have_python
  subdir('python')
endif
subdir('fuzz')
subdir('manual')
subdir('field-kit')
