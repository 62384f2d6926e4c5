"""Any language whose tests write JUnit XML, by the commands that the config gives."""
