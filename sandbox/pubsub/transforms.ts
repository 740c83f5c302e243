import { Script } from "node:vm";
import { demand, parsing } from "../errors";
import { checkRange } from "./limits";
import type { google } from "./protos";

const MAX_TRANSFORMS = 5;
const MAX_CODE_BYTES = 20 * 1024;
const MODEL = /^projects\/[^/]+\/locations\/[^/]+\/(endpoints|publishers\/[^/]+\/models)\/[^/]+$/;

function checkFunction({ functionName, code }: google.pubsub.v1.IJavaScriptUDF): void {
  demand(functionName && code, "A JavaScript transform needs a function_name and code.");
  checkRange("the size of a transform's code", Buffer.byteLength(code), 1, MAX_CODE_BYTES);
  parsing(`code of the transform ${functionName}`, () => new Script(code));
  const words: string[] = code.match(/[\p{ID_Continue}$]+/gu) ?? [];
  demand(words.includes(functionName), `The transform's code does not define ${functionName}.`);
}

/** Transforms are stored, and their code is compiled to check it. They are never run. */
export function checkTransforms(transforms: google.pubsub.v1.IMessageTransform[] | null | undefined): void {
  if (!transforms) return;
  checkRange("the number of transforms", transforms.length, 0, MAX_TRANSFORMS);
  for (const { javascriptUdf, aiInference } of transforms) {
    demand(!javascriptUdf !== !aiInference, "A transform is either a javascript_udf or an ai_inference.");
    if (javascriptUdf) checkFunction(javascriptUdf);
    else demand(MODEL.test(aiInference?.endpoint ?? ""), "An ai_inference needs the endpoint of a Vertex AI model.");
  }
  const names = transforms.flatMap(({ javascriptUdf }) => javascriptUdf?.functionName ?? []);
  demand(new Set(names).size === names.length, "Each transform needs a function_name of its own.");
}
