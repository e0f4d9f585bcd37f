subdir('base')
subdir('memory')
subdir('frame')
subdir('lending')
subdir('compute')
subdir('compute/cpu')
subdir('compute/deinterlace')
subdir('compute/mjpeg')
subdir('files')
subdir('v4l2')
subdir('share')
subdir('fabric')
subdir('kms')
subdir('control')
subdir('graph')
subdir('stages')
subdir('api')

configure_file(output: 'config.h', configuration: config)

# The tests of private parts link the archive; everything else links the shared library.
archive = static_library(
  'framelane-objects', library_sources,
  link_whole: simd_loops,
  # The fuzzers replace some of its functions, so a caller must not rely on the registers that they leave alone.
  cpp_args: get_option('tests').allowed() and cpp.get_id() == 'gcc' ? '-fno-ipa-ra' : [],
  include_directories: private_includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
framelane_private_dep = declare_dependency(
  link_with: archive,
  include_directories: private_includes,
  dependencies: library_deps,
)

# The C++ ABI is not stable, so a release that changes a public header raises this: see docs/api.md.
soversion = '1'
exports = meson.current_source_dir() / 'exports.map'
libframelane = shared_library(
  'framelane',
  link_whole: archive,
  dependencies: library_deps,
  link_args: '-Wl,--version-script=' + exports,
  link_depends: exports,
  # A wheel cannot hold links, so there the file has the soname.
  kwargs: wheel ? {} : {'version': meson.project_version()},
  soversion: soversion,
  install: true,
  install_dir: library_dir,
)
framelane_dep = declare_dependency(link_with: libframelane, include_directories: public_includes)
meson.override_dependency('framelane', framelane_dep)
