from wuglab.cli import main

main()
