python_bench_reader = executable('bench-python-reader', 'reader.cpp', dependencies: framelane_dep)
benchmark(
  'python', python,
  args: [files('run.py'), python_bench_reader],
  env: bench_python_env,
  depends: [python_package, linked_modules],
  timeout: 600,
)
