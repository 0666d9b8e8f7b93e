from twinrun.cli import main

main()
