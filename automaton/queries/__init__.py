"""What the dashboard shows beyond `status` and the inbox, as plain data. Each reads only the nights that it covers."""
