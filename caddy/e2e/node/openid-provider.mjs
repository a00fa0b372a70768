// Runs oidc-provider, a certified OpenID provider, on loopback and prints its issuer.
// The first line of input is JSON: the client to register and the accounts' claims by subject.
// Its sign-in page takes a subject and no password. It stops when its input ends.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
console.log(issuer);

const input = createInterface({ input: process.stdin }).on("close", () => process.exit());
const { client, accounts } = JSON.parse((await once(input, "line"))[0]);

const provider = new Provider(issuer, {
  clients: [client],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups"] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
});

async function interact(request, response) {
  const subject = new URL(request.url, issuer).searchParams.get("subject");
  if (subject === null) {
    response.setHeader("Content-Type", "text/html");
    return response.end(`<title>Provider</title><form><input name="subject"><button>Sign in</button></form>`);
  }
  if (!accounts[subject]) {
    return provider.interactionFinished(request, response, { error: "access_denied" });
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: subject, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, {
    login: { accountId: subject },
    consent: { grantId: await grant.save() },
  });
}

const serve = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : serve)(request, response),
);
console.log("ready");
