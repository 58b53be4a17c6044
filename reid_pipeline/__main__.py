from reid_pipeline.cli import main

main()
