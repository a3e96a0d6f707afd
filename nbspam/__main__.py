from nbspam.cli import main

main()
