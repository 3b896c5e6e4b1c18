from graphtool_cli.main import main

main(prog_name="graphtool")
