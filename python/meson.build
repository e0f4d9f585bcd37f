pybind11 = dependency('pybind11', version: '>= 2.10', include_type: 'system', required: get_option('python'))
have_python = python.found() and python.language_version().version_compare('>= 3.10') and pybind11.found()
if have_python
  python_headers = python.dependency(include_type: 'system', required: get_option('python'))
  have_python = python_headers.found()
endif
if not have_python
  assert(not get_option('python').enabled(), 'the Python package needs Python 3.10 or later')
  subdir_done()
endif

# Under /usr/local, Meson chooses a folder that Debian's interpreter does not search.
python_dir = python.get_install_dir()
if not wheel and get_option('python.platlibdir') == '' and get_option('python.install_env') == 'prefix'
  foreach searched : run_command(
    python, '-c', 'import site; print(site.getusersitepackages(), *reversed(site.getsitepackages()), sep=":")',
    check: true,
  ).stdout().strip().split(':')
    if searched.startswith(get_option('prefix') / 'lib')
      python_dir = searched
    endif
  endforeach
endif

binding_sources = files(
  'binding/account.cpp',
  'binding/array.cpp',
  'binding/borrowed.cpp',
  'binding/dlpack.cpp',
  'binding/frame.cpp',
  'binding/function_stage.cpp',
  'binding/interpreter.cpp',
  'binding/lease.cpp',
  'binding/loop_stage.cpp',
  'binding/module.cpp',
  'binding/pipeline.cpp',
  'binding/processor.cpp',
  'binding/publisher.cpp',
  'binding/readers.cpp',
  'binding/timing.cpp',
  'binding/write_guard.cpp',
)
subdir('framelane')
