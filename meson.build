project(
  'framelane', 'cpp',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'buildtype=plain', 'optimization=2', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
# Designated initialisers that leave members at their defaults are the house style.
add_project_arguments(
  cpp.get_supported_arguments('-Wshadow=local', '-Wno-missing-field-initializers'),
  language: 'cpp',
)

# GCC takes the files of a unity build for headers, and warns of their file-local types.
if get_option('unity') != 'off'
  add_project_arguments(cpp.get_supported_arguments('-Wno-subobject-linkage'), language: 'cpp')
endif

sanitized = get_option('b_sanitize') != 'none'
# Arguments for a target that is too slow with a sanitizer or without the optimiser, whatever the build's options.
never_sanitized = {
  'cpp_args': sanitized ? ['-fno-sanitize=all', '-g0'] : [],
  'override_options': ['optimization=2', 'unity=off'],
}

fmt = dependency('fmt', version: '>= 9', include_type: 'system')
json = dependency('nlohmann_json', version: '>= 3.11', include_type: 'system')
threads = dependency('threads')

public_includes = include_directories('pipeline/include')
# Private headers are named from their layer: "kernels/formats.h", "frame/layout.h".
private_includes = [public_includes, include_directories('.', 'pipeline')]

# Each folder of the library adds to these.
library_sources = []
library_deps = [fmt, threads]
config = configuration_data()
config.set_quoted('FRAMELANE_VERSION', meson.project_version())

# With no name, this is the interpreter that runs Meson, or pip.
python = import('python').find_installation(pure: false, required: get_option('python'))
wheel = get_option('wheel')
library_dir = wheel ? python.get_install_dir() / 'framelane' : get_option('libdir')

subdir('kernels')
subdir('pipeline')
subdir('modules')
subdir('python')
if wheel
  subdir_done()
endif
if get_option('samples').allowed()
  subdir('samples')
endif
subdir('apps')
subdir('plugins')
subdir('tests/card/model')
# What scripts/demo runs.
alias_target('demo', framelane_cli, linked_modules, get_variable('python_package', []))
if get_option('tests').allowed()
  subdir('tests')
endif
if get_option('bench').enabled()
  subdir('bench')
endif
subdir('data')
