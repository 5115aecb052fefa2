CREATE TABLE `message` (
          `id` text PRIMARY KEY,
          `session_id` text NOT NULL,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `data` text NOT NULL,
          CONSTRAINT `fk_message_session_id_session_id_fk` FOREIGN KEY (`session_id`) REFERENCES `session`(`id`) ON DELETE CASCADE
        );
INSERT INTO "message" VALUES('msg_2c97088e6001e2vCZRBj1iMY8J','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675925222,1798675926861,'{"role":"user","time":{"created":1798675925222},"agent":"build","model":{"providerID":"mock","modelID":"m"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2c9708f2f001aEY5XazIuFtLCz','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675926831,1798675927595,'{"parentID":"msg_2c97088e6001e2vCZRBj1iMY8J","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/home/user/secret-project","root":"/"},"cost":0,"tokens":{"total":950,"input":900,"output":30,"reasoning":20,"cache":{"write":0,"read":0}},"modelID":"m","providerID":"mock","time":{"created":1798675926831,"completed":1798675927595},"finish":"stop"}');
INSERT INTO "message" VALUES('msg_2c970974d001B8tlH4DLh5K232','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675928909,1798675930014,'{"role":"user","time":{"created":1798675928909},"agent":"build","model":{"providerID":"mock","modelID":"m"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2c9709b7f001wcKhLyDMkmrHMu','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675929983,1798675930376,'{"parentID":"msg_2c970974d001B8tlH4DLh5K232","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/home/user/secret-project","root":"/"},"cost":0,"tokens":{"input":0,"output":0,"reasoning":0,"cache":{"read":0,"write":0}},"modelID":"m","providerID":"mock","time":{"created":1798675929983,"completed":1798675930375},"error":{"name":"APIError","data":{"message":"Bad request.","statusCode":400,"isRetryable":false,"responseHeaders":{"content-length":"96","content-type":"application/json","date":"Thu, 31 Dec 2026 00:12:10 GMT","server":"BaseHTTP/0.6 Python/3.11.7"},"responseBody":"{\"error\": {\"message\": \"Bad request.\", \"type\": \"error\", \"param\": null, \"code\": \"invalid_prompt\"}}","metadata":{"url":"http://127.0.0.1:36035/v1/chat/completions"}}}}');
INSERT INTO "message" VALUES('msg_2c970a1d3001rt0ya2R812WLHY','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675931603,1798675932681,'{"role":"user","time":{"created":1798675931603},"agent":"build","model":{"providerID":"mock","modelID":"m"},"summary":{"diffs":[]}}');
INSERT INTO "message" VALUES('msg_2c970a5da001tFqkrymiNULEOi','ses_d368f77f6ffeTWrXuXLmcOZNQ9',1798675932634,1798675932993,'{"parentID":"msg_2c970a1d3001rt0ya2R812WLHY","role":"assistant","mode":"build","agent":"build","path":{"cwd":"/home/user/secret-project","root":"/"},"cost":0,"tokens":{"total":1007,"input":200,"output":7,"reasoning":0,"cache":{"write":0,"read":800}},"modelID":"m","providerID":"mock","time":{"created":1798675932634,"completed":1798675932992},"finish":"stop"}');
CREATE TABLE `session` (
          `id` text PRIMARY KEY,
          `project_id` text NOT NULL,
          `workspace_id` text,
          `parent_id` text,
          `slug` text NOT NULL,
          `directory` text NOT NULL,
          `path` text,
          `title` text NOT NULL,
          `version` text NOT NULL,
          `share_url` text,
          `summary_additions` integer,
          `summary_deletions` integer,
          `summary_files` integer,
          `summary_diffs` text,
          `metadata` text,
          `cost` real DEFAULT 0 NOT NULL,
          `tokens_input` integer DEFAULT 0 NOT NULL,
          `tokens_output` integer DEFAULT 0 NOT NULL,
          `tokens_reasoning` integer DEFAULT 0 NOT NULL,
          `tokens_cache_read` integer DEFAULT 0 NOT NULL,
          `tokens_cache_write` integer DEFAULT 0 NOT NULL,
          `revert` text,
          `permission` text,
          `agent` text,
          `model` text,
          `time_created` integer NOT NULL,
          `time_updated` integer NOT NULL,
          `time_compacting` integer,
          `time_archived` integer,
          CONSTRAINT `fk_session_project_id_project_id_fk` FOREIGN KEY (`project_id`) REFERENCES `project`(`id`) ON DELETE CASCADE
        );
INSERT INTO "session" VALUES('ses_d368f77f6ffeTWrXuXLmcOZNQ9','global',NULL,NULL,'swift-lagoon','/home/user/secret-project','home/user/secret-project','t','1.19.5',NULL,0,0,0,NULL,NULL,0.0,1100,37,20,800,0,NULL,'[{"permission":"question","pattern":"*","action":"deny"},{"permission":"plan_enter","pattern":"*","action":"deny"},{"permission":"plan_exit","pattern":"*","action":"deny"}]','build','{"id":"m","providerID":"mock","variant":"default"}',1798675925001,1798675933021,NULL,NULL);
