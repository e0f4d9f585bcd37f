benchmark('png', find_program('pictures.py'), args: framelane_cli, timeout: 300)
