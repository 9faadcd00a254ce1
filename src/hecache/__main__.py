from hecache._cli import main

main()
