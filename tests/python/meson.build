inode_reader = executable('inode-reader', 'inode_reader.cpp', dependencies: framelane_dep, override_options: test_options)

# The interpreter is not built with a sanitizer, and cannot load a library that is.
python_suites = ['python', 'no-sanitizer']
python_tests = {
  'python': ['test_arrays.py', 'test_pipeline.py', 'test_publisher.py', 'test_reading.py'],
  'python-process': ['test_process.py'],
  'python-daemon': ['test_daemon.py'],
  'python-libraries': ['test_libraries.py', 'test_samples.py'],
  'python-cuda': ['test_cuda.py'],
}
foreach name, files : python_tests
  test(
    name, find_program('run'),
    args: [meson.project_build_root(), python.full_path(), files],
    env: name == 'python-cuda' ? {'LD_LIBRARY_PATH': meson.project_build_root() / 'tests/cuda'} : {},
    depends: [python_package, framelane_cli, framelaned, inode_reader, cuda_stand_in, linked_modules],
    suite: python_suites,
    timeout: 600,
  )
endforeach

# Each of these compiles the library again. The second installs the last commit.
foreach way : ['wheel', 'git']
  test(
    'python-' + way, find_program('installed'),
    args: [way, meson.project_source_root(), '--config-settings=setup-args=-Doptimization=0'],
    suite: python_suites + ['extended'],
    is_parallel: false,
    timeout: 7200,
  )
endforeach
