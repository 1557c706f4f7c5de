from harnessgit.cli import main

main()
