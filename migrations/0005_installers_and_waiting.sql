-- Who chose to install the App on it. NULL if it came by itself, into an installation on all repositories.
ALTER TABLE repositories ADD COLUMN installer TEXT;
UPDATE repositories SET installer = (SELECT installer FROM installations WHERE id = installation_id)
WHERE read_at IS NULL;
ALTER TABLE installations DROP COLUMN installer;

-- It waits for other runs to end, rather than for a time, a cap or GitHub.
ALTER TABLE runs ADD COLUMN behind BOOLEAN NOT NULL DEFAULT FALSE;
