/** A request that must not reach the handler. Its message is sent to the caller, so it holds no secret. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  constructor(
    readonly status: 400 | 401 | 403 | 405 | 413 | 500,
    message: string,
  ) {
    super(message);
  }
}
