"""The `secret` gate: does the task hold a credential?"""
