# What is installed beside the programs and the library, apart from the daemon's service.
datadir = get_option('datadir')

absent_headers = []
foreach api : ['opencl', 'vulkan']
  if not get_variable('have_' + api)
    absent_headers += api + '.h'
  endif
endforeach
install_subdir('../pipeline/include/framelane', install_dir: get_option('includedir'), exclude_files: absent_headers)

import('pkgconfig').generate(libframelane, name: 'Framelane', filebase: 'framelane', description: 'Zero-copy video capture')

# Meson's own CMake module would make every build need CMake.
includedir_from_libdir = get_option('prefix') / get_option('includedir')
if not fs.is_absolute(get_option('libdir')) and not fs.is_absolute(get_option('includedir'))
  includedir_from_libdir = get_option('includedir')
  foreach level : get_option('libdir').split('/')
    includedir_from_libdir = '..' / includedir_from_libdir
  endforeach
endif
foreach name : ['FramelaneConfig.cmake', 'FramelaneConfigVersion.cmake']
  configure_file(
    input: 'cmake' / name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {'version': meson.project_version(), 'soversion': soversion, 'includedir': includedir_from_libdir},
    install_dir: get_option('libdir') / 'cmake/Framelane',
  )
endforeach

install_subdir('../docs', install_dir: datadir / 'doc/framelane', strip_directory: true)
install_subdir('../samples', install_dir: datadir / 'framelane', exclude_files: 'meson.build')

install_data('70-framelane-memory.rules', install_dir: 'lib/udev/rules.d')

completions = datadir / 'bash-completion/completions'
install_man('man/framelane.1')
install_data('completion/framelane.bash', install_dir: completions, rename: 'framelane')
if is_variable('framelaned')
  install_man('man/framelaned.8')
  install_data('completion/framelaned.bash', install_dir: completions, rename: 'framelaned')
endif
