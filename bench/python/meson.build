python_bench_reader = executable('bench-python-reader', 'reader.cpp', dependencies: framelane_dep)
benchmark(
  'python', python,
  args: [files('run.py'), python_bench_reader],
  env: {'PYTHONPATH': meson.project_build_root() / 'python'},
  depends: [python_package, linked_modules],
  timeout: 600,
)
