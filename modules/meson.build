# Stages that the library loads on first use. They include public headers only.
module_dir = library_dir / 'framelane'
# Programs in the build folder find these by themselves, once they are built.
linked_modules = []

subdir('alsa')
subdir('cuda')
subdir('ffmpeg')
subdir('overlay')
subdir('view')

# The library looks in framelane/ beside itself.
module_links = meson.project_build_root() / 'pipeline/framelane'
run_command('rm', '-rf', module_links, check: true)
run_command('mkdir', '-p', module_links, check: true)
foreach linked : linked_modules
  run_command('ln', '-s', '--relative', linked.full_path(), module_links, check: true)
endforeach
