# Stages that the library loads on first use. They include public headers only.
module_dir = get_option('libdir') / 'framelane'

subdir('cuda')
