cli11 = dependency('CLI11', include_type: 'system')

# Nothing here is on a frame's path, and CLI11 is slow to optimise.
apps_options = ['optimization=0']
apps_common = declare_dependency(
  link_with: static_library(
    'apps-common',
    files('common/message_queue.cpp', 'common/printing.cpp', 'common/program.cpp', 'common/signals.cpp'),
    include_directories: private_includes,
    dependencies: [fmt, threads],
    override_options: apps_options,
    gnu_symbol_visibility: 'inlineshidden',
  ),
  include_directories: '.',
)

# The programs link the shared library, which hides these helpers. They keep no state, so a second copy is safe.
apps_base = declare_dependency(
  link_with: static_library(
    'apps-base',
    files(
      '../pipeline/base/lock_file.cpp', '../pipeline/base/position_marks.cpp',
      '../pipeline/base/system.cpp', '../pipeline/base/text.cpp',
      '../pipeline/base/whole_file.cpp', '../pipeline/share/access.cpp',
    ),
    include_directories: private_includes,
    dependencies: [fmt, threads],
    override_options: apps_options,
    gnu_symbol_visibility: 'inlineshidden',
  ),
)

subdir('framelane')

toml = dependency('tomlplusplus', version: '>= 3.3', include_type: 'system', required: get_option('daemon'))
if toml.found()
  subdir('framelaned')
endif
