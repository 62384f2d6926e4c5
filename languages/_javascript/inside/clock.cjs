// Put `Date` ahead, to find the tests whose titles hold today's date.
"use strict";

function advance(scope, days) {
  if (!days) return;
  const Real = scope.Date;
  const now = () => Real.now() + days * 24 * 3600 * 1000;
  scope.Date = new Proxy(Real, {
    apply: () => new Real(now()).toString(),
    construct: (target, given, made) => Reflect.construct(target, given.length ? given : [now()], made),
    get: (target, key) => (key === "now" ? now : target[key]),
  });
}

module.exports = { advance };
