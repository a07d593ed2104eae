// Probot with an empty handler, and its request log off as Loops' is.
import { Probot, Server } from "probot";
import pino from "pino";

const log = pino({ level: "error" });
const { APP_ID: appId, PRIVATE_KEY: privateKey, WEBHOOK_SECRET: secret, PORT: port } = process.env;
const server = new Server({
  Probot: Probot.defaults({ appId, privateKey, secret, log }),
  host: "127.0.0.1",
  port: Number(port),
  webhookPath: "/webhook",
  log,
});
await server.load((app) => app.on("issues.opened", () => {}));
await server.start();
