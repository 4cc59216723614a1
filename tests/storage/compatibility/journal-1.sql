-- A journal in its first format: a loop that was accepted, deleted, and rejected by its checker.
BEGIN TRANSACTION;
CREATE TABLE baselines (project TEXT, key TEXT, passing INTEGER NOT NULL, PRIMARY KEY (project, key)) WITHOUT ROWID;
INSERT INTO "baselines" VALUES('project1','995c9dbebae40d703d4ba2c98e98949c7e8708665f0dd3cf1080139d29e77c09',3);
INSERT INTO "baselines" VALUES('project1','df77044dcdf564d92fd1ab8648dfeb336097f8e5a720ad683fbc135e27734145',3);
CREATE TABLE calls (
        id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, project TEXT NOT NULL, work TEXT NOT NULL,
        night TEXT NOT NULL, cost REAL NOT NULL CHECK (cost >= 0), tokens INTEGER NOT NULL, data BLOB NOT NULL
    );
INSERT INTO "calls" VALUES(1,1,'project1','L-01','2027-03-01',0.1,0,CAST('{"id":1,"role":"maker","attempt":1,"model":"maker-model","reserved":0.8,"cost":0.1,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
INSERT INTO "calls" VALUES(2,1,'project1','L-01','2027-03-01',0.05,0,CAST('{"id":2,"role":"checker","attempt":1,"model":"checker-model","reserved":0.2,"cost":0.05,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
INSERT INTO "calls" VALUES(3,2,'project1','L-01','2027-03-02',0.1,0,CAST('{"id":3,"role":"maker","attempt":1,"model":"maker-model","reserved":0.8,"cost":0.1,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
INSERT INTO "calls" VALUES(4,2,'project1','L-01','2027-03-02',0.05,0,CAST('{"id":4,"role":"checker","attempt":1,"model":"checker-model","reserved":0.2,"cost":0.05,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
INSERT INTO "calls" VALUES(5,3,'project1','L-01','2027-03-03',0.1,0,CAST('{"id":5,"role":"maker","attempt":1,"model":"maker-model","reserved":0.8,"cost":0.1,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
INSERT INTO "calls" VALUES(6,3,'project1','L-01','2027-03-03',0.05,0,CAST('{"id":6,"role":"checker","attempt":1,"model":"checker-model","reserved":0.2,"cost":0.05,"estimated":false,"tokens":{},"billing":"","seconds":0.01}' AS BLOB));
CREATE TABLE decisions (id INTEGER PRIMARY KEY, project TEXT NOT NULL, work TEXT NOT NULL, data BLOB NOT NULL);
INSERT INTO "decisions" VALUES(1,'project1','L-01',CAST('{"at":"2027-03-02T23:00:00+00:00","kind":"accepted","runs":[1]}' AS BLOB));
INSERT INTO "decisions" VALUES(2,'project1','L-01',CAST('{"at":"2027-03-03T23:00:00+00:00","kind":"rejected","runs":[2]}' AS BLOB));
CREATE TABLE nights (project TEXT, night TEXT, data BLOB NOT NULL, PRIMARY KEY (project, night));
INSERT INTO "nights" VALUES('project1','2027-03-01',CAST('{"skipped":[],"quiet":{},"missed":[],"caught_up":false,"control":"237f95aa55a895b182f371c2f52a8044820b0f618024c74a2c04e2eabf1997e3"}' AS BLOB));
INSERT INTO "nights" VALUES('project1','2027-03-02',CAST('{"skipped":[],"quiet":{},"missed":[],"caught_up":false,"control":"237f95aa55a895b182f371c2f52a8044820b0f618024c74a2c04e2eabf1997e3"}' AS BLOB));
INSERT INTO "nights" VALUES('project1','2027-03-03',CAST('{"skipped":[],"quiet":{},"missed":[],"caught_up":false,"control":"237f95aa55a895b182f371c2f52a8044820b0f618024c74a2c04e2eabf1997e3"}' AS BLOB));
CREATE TABLE plans (provider TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE projects (id TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "projects" VALUES('project1',CAST('{"git_dir":"/project/.git","caps":{"night":15,"week":45,"month":120},"trusted":{},"first_poll":null,"paused":""}' AS BLOB));
CREATE TABLE runs (
        id INTEGER PRIMARY KEY, project TEXT NOT NULL, work TEXT NOT NULL, night TEXT NOT NULL,
        held REAL,  -- its budget, while it is open
        slot INTEGER NOT NULL DEFAULT 0,  -- whether it uses the night's capacity
        attempts INTEGER NOT NULL DEFAULT 0, reported INTEGER NOT NULL DEFAULT 0, data BLOB NOT NULL
    );
INSERT INTO "runs" VALUES(1,'project1','L-01','2027-03-01',NULL,1,1,1,CAST('{"id":1,"work":"L-01","kind":"loop","identity":"","wording":"08b2a1998e84c606","goal":"","title":"Keep notes","night":"2027-03-01","started":"2027-03-01T23:00:00+00:00","budget":1.0,"manual":false,"listed":true,"has_detector":false,"seconds":0.11,"phase":"ended","outcome":"proposed","reason":"","attempts":1,"flags":[],"maker":"maker-model","checker":"checker-model","answered_as":[],"base":"main","start":"e30e7977589aa7b1799b02a608f78bb1da020096","onto":null,"stacked":false,"since":null,"cursor":null,"snapshot":"16b3b63b8cfaa4250dd3b4b57d6e6cea74254af4","approved":"76647298175943b586179bd19c0c2150dbfb654b","branch":"automaton/L-01","files":[{"path":"notes.txt","added":1,"removed":0}],"baseline":null,"check":{"command":"echo 3 passed","exit_code":0,"seconds":0.01,"output":"3 passed","timed_out":false,"failing":[],"passing":3,"flaky":false,"steps":[]},"base_tests":null,"verdict":"APPROVE","verdict_reason":"Sound.","rejections":[],"earlier":[],"status":"done","summary":"Added a line.","next":"","observations":[],"question":"","retry_at":0,"cursor_moves":false}' AS BLOB));
INSERT INTO "runs" VALUES(2,'project1','L-01','2027-03-02',NULL,1,1,1,CAST('{"id":2,"work":"L-01","kind":"loop","identity":"","wording":"08b2a1998e84c606","goal":"","title":"Keep notes","night":"2027-03-02","started":"2027-03-02T23:00:00+00:00","budget":1.0,"manual":false,"listed":true,"has_detector":false,"seconds":0.1,"phase":"ended","outcome":"proposed","reason":"","attempts":1,"flags":[],"maker":"maker-model","checker":"checker-model","answered_as":[],"base":"main","start":"76647298175943b586179bd19c0c2150dbfb654b","onto":"76647298175943b586179bd19c0c2150dbfb654b","stacked":false,"since":null,"cursor":null,"snapshot":"a05a34fcffba2f920accad4fed67b30aabca4167","approved":"27e36096dc2687af86b0ba464280a10c209f2f93","branch":"automaton/L-01","files":[{"path":"notes.txt","added":1,"removed":0}],"baseline":null,"check":{"command":"echo 3 passed","exit_code":0,"seconds":0.01,"output":"3 passed","timed_out":false,"failing":[],"passing":3,"flaky":false,"steps":[]},"base_tests":null,"verdict":"APPROVE","verdict_reason":"Sound.","rejections":[],"earlier":[],"status":"done","summary":"Added a line.","next":"","observations":[],"question":"","retry_at":0,"cursor_moves":false}' AS BLOB));
INSERT INTO "runs" VALUES(3,'project1','L-01','2027-03-03',NULL,1,1,1,CAST('{"id":3,"work":"L-01","kind":"loop","identity":"","wording":"08b2a1998e84c606","goal":"","title":"Keep notes","night":"2027-03-03","started":"2027-03-03T23:00:00+00:00","budget":1.0,"manual":false,"listed":true,"has_detector":false,"seconds":0.07,"phase":"ended","outcome":"rejected","reason":"After 1 attempt: No.","attempts":1,"flags":[],"maker":"maker-model","checker":"checker-model","answered_as":[],"base":"main","start":"76647298175943b586179bd19c0c2150dbfb654b","onto":null,"stacked":false,"since":null,"cursor":null,"snapshot":"77119a5167c112d89e18873fdedff72a461aae81","approved":null,"branch":null,"files":[{"path":"notes.txt","added":1,"removed":0}],"baseline":null,"check":{"command":"echo 3 passed","exit_code":0,"seconds":0.01,"output":"3 passed","timed_out":false,"failing":[],"passing":3,"flaky":false,"steps":[]},"base_tests":null,"verdict":"REJECT","verdict_reason":"No.","rejections":[{"files":[],"issue":"No.","fix":""}],"earlier":[],"status":"done","summary":"Added a line.","next":"","observations":[],"question":"","retry_at":0,"cursor_moves":false}' AS BLOB));
CREATE TABLE work (project TEXT, work TEXT, data BLOB NOT NULL, PRIMARY KEY (project, work));
INSERT INTO "work" VALUES('project1','L-01',CAST('{"identity":"","retired":false,"iterations":3,"accepted":1,"failures":1,"idle_nights":0,"question":"","wording":"08b2a1998e84c606","goal":"","last_night":"2027-03-03","last_run":3,"last_run_at":"2027-03-03T23:00:00+00:00","last_run_night":"2027-03-03","last_outcome":"rejected","last_idle_night":null,"last_reject_reason":"No.","rejections":[{"files":[],"issue":"No.","fix":""}],"base":"main","first_cursor":null,"cursor":null,"kept":null,"undelivered":null,"proposal":null,"dropped":{"branch":"automaton/L-01","base":"main","start":"76647298175943b586179bd19c0c2150dbfb654b","tip":"27e36096dc2687af86b0ba464280a10c209f2f93","runs":[2],"identity":"","title":"Keep notes","cursor":null,"seen":["76647298175943b586179bd19c0c2150dbfb654b",null]},"settled_tip":"76647298175943b586179bd19c0c2150dbfb654b","own_commits":[],"retry_at":0}' AS BLOB));
CREATE INDEX runs_by_night ON runs (project, night, work, slot, attempts);
CREATE INDEX runs_by_work ON runs (project, work);
CREATE INDEX runs_open ON runs (project) WHERE held IS NOT NULL;
CREATE INDEX runs_unreported ON runs (project) WHERE NOT reported;
CREATE INDEX calls_by_run ON calls (run, cost);
CREATE INDEX calls_by_night ON calls (night, project, cost);
CREATE INDEX calls_by_work ON calls (project, work, night, cost, tokens);
CREATE INDEX decisions_by_work ON decisions (project, work);
COMMIT;
PRAGMA user_version = 1;
