"""Abacus, a toy language. `.sum` files set names to sums, `.proof` files test them, and `;` starts a comment.

total = price + tax ; in shop.sum
claim "tax is added": total is 12 ; in shop.proof
"""
