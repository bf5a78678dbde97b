; Installs for the current user, or for everyone if it is run as an administrator and without /CurrentUser.
; .ci/package-windows defines VERSION, FILES (the folder to install), REMOVAL (what removes those files) and OUT.
Target amd64-unicode
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID lzma
Name Ingot
OutFile "${OUT}"

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinMessages.nsh
!include WordFunc.nsh

!define PROGID Ingot.Model
!define CLASSES Software\Classes
!define ENTRY Software\Microsoft\Windows\CurrentVersion\Uninstall\Ingot

!define MUI_ICON ../icons/ingot.ico
!define MUI_UNICON ../icons/ingot.ico
!define MUI_FINISHPAGE_RUN "$INSTDIR\ingot.exe"
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro ForEachType action
    !insertmacro ${action} .safetensors
    !insertmacro ${action} .gguf
    !insertmacro ${action} .onnx
    !insertmacro ${action} .pt
    !insertmacro ${action} .pth
    !insertmacro ${action} .ckpt
    !insertmacro ${action} .ingot
!macroend

; Ingot joins the type's Open With list, and becomes its default only if it has none.
!macro Register type
    ReadRegStr $0 HKCR ${type} ""
    ReadRegStr $1 SHCTX ${CLASSES}\${type} ""
    ${If} "$0$1" == ""
        WriteRegStr SHCTX ${CLASSES}\${type} "" ${PROGID}
    ${EndIf}
    WriteRegStr SHCTX ${CLASSES}\${type}\OpenWithProgids ${PROGID} ""
!macroend

!macro Unregister type
    ReadRegStr $0 SHCTX ${CLASSES}\${type} ""
    ${If} $0 == ${PROGID}
        DeleteRegValue SHCTX ${CLASSES}\${type} ""
    ${EndIf}
    DeleteRegValue SHCTX ${CLASSES}\${type}\OpenWithProgids ${PROGID}
    DeleteRegKey /ifempty SHCTX ${CLASSES}\${type}\OpenWithProgids
    DeleteRegKey /ifempty SHCTX ${CLASSES}\${type}
!macroend

; Leaves the user's PATH without this folder, and then with `added` at its end. One that is too long for the
; installer's strings, which would cut it short, stays as it is.
!macro EditPath added
    System::Call 'advapi32::RegGetValueW(p 0xFFFFFFFF80000001, w "Environment", w "Path", i 0x1000FFFF, p 0, p 0, *i 0 r1) i .r2'
    StrLen $3 "$INSTDIR"
    IntOp $1 $1 / 2
    IntOp $1 $1 + $3
    IntOp $1 $1 + 4
    ${If} $1 < ${NSIS_MAX_STRLEN}
        ReadRegStr $0 HKCU Environment Path
        ${WordReplace} ";$0;" ";$INSTDIR;" ";" "+" $0
        StrCpy $0 $0 -1
        StrCpy $0 "$0${added}"
        StrCpy $0 $0 "" 1
        ${If} $0 == ""
            DeleteRegValue HKCU Environment Path
        ${Else}
            WriteRegExpandStr HKCU Environment Path $0
        ${EndIf}
        SendMessage ${HWND_BROADCAST} ${WM_SETTINGCHANGE} 0 STR:Environment /TIMEOUT=2000
    ${Else}
        DetailPrint "Your PATH is too long for the installer to edit, and stays as it is."
    ${EndIf}
!macroend

Function .onInit
    UserInfo::GetAccountType
    Pop $0
    ClearErrors
    ${GetOptions} $CMDLINE /CurrentUser $1
    ${If} ${Errors}
    ${AndIf} $0 == Admin
        SetShellVarContext all
        StrCpy $1 "$PROGRAMFILES64\Ingot"
    ${Else}
        StrCpy $1 "$LOCALAPPDATA\Programs\Ingot"
    ${EndIf}
    ${If} $INSTDIR == ""
        ReadRegStr $INSTDIR SHCTX ${ENTRY} InstallLocation
    ${EndIf}
    ${If} $INSTDIR == ""
        StrCpy $INSTDIR $1
    ${EndIf}
FunctionEnd

Section
    SetOutPath $INSTDIR
    File /r "${FILES}/*"
    WriteUninstaller uninstall.exe
    CreateShortcut "$SMPROGRAMS\Ingot.lnk" "$INSTDIR\ingot.exe"
    !insertmacro EditPath ";$INSTDIR"

    WriteRegStr SHCTX ${CLASSES}\${PROGID} "" "Model checkpoint"
    WriteRegStr SHCTX ${CLASSES}\${PROGID}\DefaultIcon "" "$INSTDIR\ingot.exe,0"
    WriteRegStr SHCTX ${CLASSES}\${PROGID}\shell\open\command "" '"$INSTDIR\ingot.exe" "%1"'
    !insertmacro ForEachType Register
    ${RefreshShellIcons}

    WriteRegStr SHCTX ${ENTRY} DisplayName Ingot
    WriteRegStr SHCTX ${ENTRY} DisplayVersion ${VERSION}
    WriteRegStr SHCTX ${ENTRY} DisplayIcon "$INSTDIR\ingot.exe"
    WriteRegStr SHCTX ${ENTRY} InstallLocation $INSTDIR
    WriteRegStr SHCTX ${ENTRY} UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegDWORD SHCTX ${ENTRY} NoModify 1
    WriteRegDWORD SHCTX ${ENTRY} NoRepair 1
SectionEnd

Function un.onInit
    ReadRegStr $0 HKLM ${ENTRY} InstallLocation
    ${If} $0 == $INSTDIR
        SetShellVarContext all
    ${EndIf}
FunctionEnd

Section Uninstall
    ClearErrors
    Delete "$INSTDIR\ingot.exe"
    Delete "$INSTDIR\ingot-cli.exe"
    ${If} ${Errors}
        MessageBox MB_ICONSTOP "Close Ingot first. If it was installed for everyone, run this as an administrator." /SD IDOK
        Abort
    ${EndIf}
    ; File by file, since the folder may also hold the user's own.
    !include "${REMOVAL}"
    Delete "$INSTDIR\uninstall.exe"
    RMDir $INSTDIR
    Delete "$SMPROGRAMS\Ingot.lnk"
    !insertmacro EditPath ""

    !insertmacro ForEachType Unregister
    DeleteRegKey SHCTX ${CLASSES}\${PROGID}
    DeleteRegKey SHCTX ${ENTRY}
    DeleteRegKey HKCU Software\ingot
    ${RefreshShellIcons}
SectionEnd
