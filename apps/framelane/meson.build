framelane_cli = executable(
  'framelane',
  files(
    'arguments.cpp', 'capture_listing.cpp', 'doctor.cpp', 'examination.cpp', 'explain.cpp', 'isolation.cpp',
    'listings.cpp', 'main.cpp', 'run.cpp', 'screen.cpp', 'streams.cpp', 'summary.cpp', 'top.cpp',
  ),
  include_directories: private_includes,
  dependencies: [framelane_dep, apps_common, apps_base, cli11, fmt, json, threads],
  override_options: apps_options,
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
)
