-- The history, format 1. docs/history.md describes it.

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  machine TEXT NOT NULL,
  branch TEXT NOT NULL,
  "commit" TEXT NOT NULL,
  time REAL NOT NULL,      -- Unix time of its earliest file
  shards INTEGER NOT NULL, -- the shard count; 0 for Google Benchmark, which has none
  job TEXT NOT NULL,       -- if sharded: identifies the selection of cases and engines
  night TEXT NOT NULL      -- if sharded: the run group ID, equal on all machines that ran its shards
) STRICT;

CREATE TABLE files (
  id INTEGER PRIMARY KEY,
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  digest TEXT NOT NULL,
  time REAL NOT NULL,
  shard INTEGER NOT NULL,
  context TEXT NOT NULL,   -- JSON
  entries BLOB NOT NULL    -- JSON, deflated; read only for the run that a report describes
) STRICT;
CREATE INDEX files_by_run ON files (run);
CREATE INDEX files_by_digest ON files (digest);

CREATE TABLE series (
  id INTEGER PRIMARY KEY,
  machine TEXT NOT NULL,
  suite TEXT NOT NULL,
  "case" TEXT NOT NULL,
  engine TEXT NOT NULL,
  dtype TEXT NOT NULL,
  layout TEXT NOT NULL,
  threads INTEGER NOT NULL,
  cache TEXT NOT NULL,
  op TEXT NOT NULL,
  clock TEXT NOT NULL,
  reproduce TEXT NOT NULL,
  UNIQUE (machine, suite, "case", engine, dtype, layout, threads, cache)
) STRICT;

-- Attributes that seldom change between points, deduplicated.
CREATE TABLE traits (
  id INTEGER PRIMARY KEY,
  golden TEXT NOT NULL,
  algorithm TEXT NOT NULL,
  operations REAL NOT NULL,
  bytes REAL NOT NULL,
  UNIQUE (golden, algorithm, operations, bytes)
) STRICT;

-- Clustered by file, with no other index: recording is an append, whatever the history's size.
CREATE TABLE points (
  file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
  series INTEGER NOT NULL,
  traits INTEGER NOT NULL,
  status INTEGER NOT NULL,
  time_ns REAL,
  low_ns REAL,
  high_ns REAL,
  error_rms REAL,
  error_max REAL,
  PRIMARY KEY (file, series)
) STRICT, WITHOUT ROWID;
